"""What the API and the workers share: settings, tables and every change of a job's state."""
