"""Quality with no tuning flags, beside CatBoost and LightGBM."""
