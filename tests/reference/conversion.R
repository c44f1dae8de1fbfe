# Writes conversion_cohorts.csv (seeded, synthetic) and conversion_results.csv, which holds what
# pROC and survival make of them. Run it from this folder: Rscript conversion.R
suppressPackageStartupMessages({library(pROC); library(survival)})
set.seed(1)

cohorts <- list()
results <- list()
for (case in list(list("small", 14, 3), list("tied", 60, 0), list("larger", 90, 3))) {
  name <- case[[1]]; n <- case[[2]]; digits <- case[[3]]
  y <- as.integer(seq_len(n) %% 3 == 0)
  a <- round(1.2 * y + rnorm(n), digits)
  b <- round(0.5 * a + rnorm(n), digits)
  time <- round(rexp(n, exp(0.6 * a) / 4), digits)
  event <- rbinom(n, 1, 0.6)
  cohorts[[name]] <- data.frame(cohort = name, y, a, b, time, event)

  first <- roc(y, a, levels = 0:1, direction = "<")
  second <- roc(y, b, levels = 0:1, direction = "<")
  interval <- ci.auc(first, method = "delong")
  test <- roc.test(first, second, method = "delong", paired = TRUE)
  harrell <- concordance(Surv(time, event) ~ a + b, reverse = TRUE)
  contrast <- c(1, -1)
  results[[name]] <- data.frame(
    cohort = name, auc = interval[2], auc_variance = var(first, method = "delong"),
    auc_low = interval[1], auc_high = interval[3],
    difference_low = test$conf.int[1], difference_high = test$conf.int[2], p_value = test$p.value,
    concordance = harrell$concordance[1], concordance_variance = harrell$var[1, 1],
    concordance_difference = sum(contrast * harrell$concordance),
    concordance_difference_variance = drop(contrast %*% harrell$var %*% contrast),
    pROC = as.character(packageVersion("pROC")), survival = as.character(packageVersion("survival"))
  )
}
write.csv(do.call(rbind, cohorts), "conversion_cohorts.csv", row.names = FALSE, quote = FALSE)
write.csv(do.call(rbind, results), "conversion_results.csv", row.names = FALSE, quote = FALSE)
