"""What a pass launches on its device, and when: from our own model, or from a profiler's file."""
