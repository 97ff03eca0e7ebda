"""Time everything that users call, each beside its fastest peer or a stated floor."""
