"""What the readers of JSON records and table rows share: values, keys and character offsets."""
