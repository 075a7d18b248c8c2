"""Entity drift: who stopped behaving like their peers. docs/methods/entity-drift.md explains the method."""
