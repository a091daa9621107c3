"""The features that lay values over a row's own. Each module is one function that says what it wants, and why."""
