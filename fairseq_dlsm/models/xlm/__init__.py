"""Starting the Transformer from a pretrained XLM or XLM-R model."""
