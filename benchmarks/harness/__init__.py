"""What the suites share: scenarios, their traffic, and ways to run and measure a process."""
