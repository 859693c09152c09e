"""The label model that files, the store, Label Studio, training and simulation all speak."""
