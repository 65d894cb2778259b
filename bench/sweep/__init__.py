"""Every op, on several shapes, layouts and dtypes, beside the fastest peer."""
