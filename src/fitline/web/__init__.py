"""The local web page and its JSON API: a front end with no statistics of its own."""
