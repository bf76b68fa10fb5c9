"""What every process shares: settings, tables, stores, jobs, labels and formats."""
