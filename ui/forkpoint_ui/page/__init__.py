"""The Streamlit page: it draws records and sends requests."""
