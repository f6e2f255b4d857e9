"""Pure functions from arrays to Plotly figures and SVG diagrams. No Streamlit, no torch."""
