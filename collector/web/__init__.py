"""The pages, and the API behind them."""
