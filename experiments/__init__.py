"""One script a question, over one runner."""
