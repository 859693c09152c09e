"""The label data model, shared by file formats, the store, Label Studio and training."""
