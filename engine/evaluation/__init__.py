"""From an artifact and an entity to scores, quality and alarms."""
