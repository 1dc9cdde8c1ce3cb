EXPECTED_WARNINGS = "Kept the starting weights"
