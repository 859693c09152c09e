from partialab.labels.schema import label_name


def marked(record):
    """What each span of a record covers, and its label's name."""
    spans = (span for annotation in record.annotations for span in annotation.spans)
    return [(record.text[span.start : span.end], label_name(span.label)) for span in spans]
