"""Reading options as people type them."""

def typed_list(value):
    """The lower-case items of an option, in whatever way they were separated."""
    return "".join([c if c.isalnum() or c in "._" else " " for c in str(value).lower().elems()]).split()
