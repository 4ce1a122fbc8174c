"""The polyhedral model of raised IR: domains, accesses, schedules and dependences."""
