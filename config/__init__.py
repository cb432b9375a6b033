"""Settings, routes, the operation registry, its adapters and the launcher. Internal."""
