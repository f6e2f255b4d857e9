"""The programming exercises: a learner writes the engine in NumPy, and we check each function.

Nothing here imports torch, so a check starts quickly. `checker` runs in our process, and starts
`child`, which is the only process that runs a learner's code.
"""
