"""Prediction, label mapping and evaluation."""
