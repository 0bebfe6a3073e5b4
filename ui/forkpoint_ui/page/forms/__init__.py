"""Forms, made of Streamlit's own widgets. Each opens beside the timeline."""
