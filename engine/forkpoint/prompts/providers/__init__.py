"""The JSON that model providers take and give: one module for each wire format."""
