"""Format 2, which this release writes: the keys under which each class is stored.

`key=field` is a key that holds the field of another name. So to rename a field, change it here
after the sign, and no file changes.
"""

KEYS = {
    "Model": (
        "intercept coef settings design layout=column_map census=column_stats goodness "
        "spread=noise account notes table_schema summary=stats updated approximate exact=ols "
        "details tuning validation"
    ),
    "AbsorbedEffects": "sets centre leverage singletons converged explained formula_order dates",
    "Account": "rows_read rows_used left_out unreadable repeats repeats_exact",
    "Alias": "term partners",
    "AutoDetails": (
        "transform ingredients errors plain_errors rows repeats outliers crowded unfitted_levels "
        "directions codes date district screening earlier idle_parcel"
    ),
    "Backtest": "dates rows rmse rmse_without predicted predicted_without",
    "Category": "name keys shares means blended centres deviations",
    "ChannelFit": "name roi roi_range decay decay_range shape current seen informed",
    "Column": (
        "name kind unit prefix scale decimal grouped zero_is_gap date_order piece tag format1 "
        "missing_codes levels verbatim lag operands doubt"
    ),
    "ColumnMap": "terms dense groups absorbed pooled baselines",
    "ColumnStats": "extents counts labels sketch prices rare",
    "DescentDetails": (
        "scale offset spread intercept learning_rate momentum batch_size stable_rate steps losses "
        "weights optimum optimal_loss hessian distance converged decorrelated"
    ),
    "Design": (
        "target columns terms transform intercept weights clusters drop_missing explicit pools "
        "imputer market imputes fills second_clusters absorbed"
    ),
    "EarlierSales": "column date since premiums resales hashes grades",
    "EffectLeverage": "own partners groups variances exact",
    "EffectSet": "index effects counts lone term_means",
    "Entries": "rows columns values",
    "Errors": "rmse median_percent",
    "ExactLeverage": "factor shares levels starts",
    "Extent": "count low high mean",
    "Extrapolation": "origin factor centre typical",
    "Factor": "function columns params inner history other learnt levels baseline",
    "Field": "name kind role reason related unit missing_codes column value suspects",
    "FitStatistics": (
        "count weight log_weight rss tss intercept rank least_squares absorbed_rank within_tss"
    ),
    "Group": "columns start stop places=indices kind categories",
    "History": "dates spend period",
    "Horizon": "date first last walk pace",
    "HuberDetails": "scale clipped converged",
    "Hyperparameter": "factor function column place=index",
    "Imputer": "numbers categories joint count weight gaps location sale_date mean_weight",
    "Ingredient": "kind columns",
    "InverseGram": "origin factor centre own",
    "Lag": "source periods time by",
    "LevelIndex": "columns numbers labels",
    "LevelSums": "keys total dense entries low high",
    "Market": "channels region sizes extensive noise",
    "MediaDetails": (
        "channels reading region regions baseline peaks outliers pairs current_since usual backtest"
    ),
    "Normal": "mean covariance shrinkage",
    "Note": "kind count rows names",
    "Number": "name scale low high",
    "OLSDetails": (
        "effects inflation=vif aliases rotated=preconditioned influential residual_tests serial "
        "wild"
    ),
    "PenaltyDetails": (
        "method alpha l1_ratio scale kept offered effective_df folds validation_rmse converged "
        "signed one_se inherited path"
    ),
    "PenaltyPath": "alphas terms coef spread error error_se",
    "Piece": "source what mark place=index among",
    "PreconditionedStats": "rotation=preconditioner summary=stats",
    "Preconditioner": "centre size vectors",
    "PriceHistogram": "bins",
    "QuantileDetails": "quantile loss rows_beyond flat",
    "Reading": (
        "added repeated blank exposures close joined outside ending date_parts absent national"
    ),
    "Relations": "terms origin factor centre",
    "ResidualDistribution": (
        "sigma df quantiles geometry=inverse_gram sandwich=robust_covariance smear bias unseen "
        "unit_weight widths horizon extrapolation relations reads_weights withheld"
    ),
    "ResidualTests": "durbin_watson breusch_pagan breusch_pagan_df",
    "RobustCovariance": (
        "own with_baseline mixed plain clusters lags between effective_clusters unknown "
        "concentrated is_sandwich"
    ),
    "Schema": "fields",
    "Scores": "rows squared absolute relative mean scatter weight",
    "ScreeningSummary": "counts kept checksum columns down_weighted weights",
    "SelectionDetails": "search criterion chosen dropped path",
    "SerialCorrelation": "column correlation is_panel",
    "Settings": (
        "encoding separator decimal date_order sheet header header_row types where errors "
        "cluster_by lags alpha l1_ratio scale penalty_factor positive negative free folds one_se "
        "learning_rate iterations init momentum batch_size screen keep_rows drop_rows parcel "
        "target features exclude include formula weights intercept missing method auto "
        "own_options exact_update test_size test_latest seed every_row stored_percents "
        "missing_codes guess time"
    ),
    "Sketch": "rows quantiles marks",
    "Step": "terms df r2 aic bic cv",
    "SufficientStats": "count weight log_weight origin offset cross low high levels",
    "Tally": "reason column count rows",
    "Term": "factors",
    "Tuning": (
        "clock period dated absent knobs=hyperparameters chosen usual validated rows sampled "
        "draws coef persistence=ar1"
    ),
    "Validation": "train test",
    "Widths": "values below above",
}
