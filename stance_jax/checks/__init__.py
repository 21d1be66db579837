"""Tests of a host, and of a recipe on devices that are not here."""
