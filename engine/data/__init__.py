"""From files to entities: readers, alignment, splits, fault injection and the demo vehicle."""
