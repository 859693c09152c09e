"""What the readers of tagged tokens share: columns, tagging schemes and sentence boundaries."""
