"""Private runners, which run tool calls outside the service and only ever connect outward."""
