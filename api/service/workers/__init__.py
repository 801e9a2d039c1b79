"""The processes that plan and forecast, and the queues before them."""
