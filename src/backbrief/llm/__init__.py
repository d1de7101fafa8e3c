"""The provider chain and its transports."""
