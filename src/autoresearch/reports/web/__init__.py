"""Reports as web pages, in a file or live."""
