"""The use cases and loops that join the store, the collector, the engine and the manifests."""
