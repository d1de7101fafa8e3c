"""The transport for providers that speak HTTP."""
