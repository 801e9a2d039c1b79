"""From one epoch to the next: a plan's steps in their order, the snapshot that they leave, and use as time passes.

The forecast, the simulator, the service and the adapters all carry plans forward with these. Nothing here plans.
"""
