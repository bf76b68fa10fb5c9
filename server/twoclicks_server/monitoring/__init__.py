"""What an admin's tools see of the service: request ids and logs, health and metrics."""
