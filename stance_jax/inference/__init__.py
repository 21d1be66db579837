"""What is done with a trained model besides labelling: scoring it, and passing it on."""
