"""OTLP receivers. Import each from its own module: aiohttp and grpc are slow to load."""
