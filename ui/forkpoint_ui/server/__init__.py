"""Starting Streamlit, behind the Host, Origin and token checks."""
