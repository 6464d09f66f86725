hotrow_layer(backtest USES hotrow_serve hotrow_train)
hotrow_optimise_lightly(backtest)
