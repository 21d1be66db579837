"""The courses of Pujari et al. (2024): the classifiers, DCF's pre-training, and PAR."""
