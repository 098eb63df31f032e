"""matplotlib charts. Each function yields its charts, or none if there is nothing to show."""
