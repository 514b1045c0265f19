"""The stages of dlsm fit."""
