"""Questions as Label Studio tasks, answers as annotations, and a private server to ask them on."""
