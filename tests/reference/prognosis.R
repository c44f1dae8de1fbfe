# What survival and riskRegression make of predictions.csv in the working folder, as name,value rows.
# It needs the columns time, status, predicted, score, third, risk_at_H for each horizon, and the
# covariates. Usage: Rscript prognosis.R "3,5" "MMSE,DSST"
suppressPackageStartupMessages({library(survival); library(riskRegression); library(prodlim)})
arguments <- strsplit(commandArgs(TRUE), ",")
horizons <- as.numeric(arguments[[1]]); covariates <- arguments[[2]]
d <- read.csv("predictions.csv"); d$event <- d$status == 1
found <- c(concordance = unname(concordance(Surv(time, event) ~ predicted, d, reverse = TRUE)$concordance))

for (h in horizons) {
  s <- Score(list(ours = d[[paste0("risk_at_", h)]]), Hist(time, status) ~ 1, data = d, times = h,
             cause = 1, null.model = FALSE, se.fit = FALSE, cens.model = "km")
  found[paste0("auc_at_", h)] <- s$AUC$score$AUC
  found[paste0("brier_at_", h)] <- s$Brier$score$Brier
  for (third in unique(d$third)) {
    curve <- survfit(Surv(time, factor(status, 0:2)) ~ 1, d[d$third == third, ])
    found[paste0(third, "_", h)] <- summary(curve, times = h)$pstate[2]
  }
}
ratios <- summary(coxph(reformulate(c(covariates, "score"), "Surv(time, event)"), d))$conf.int
for (name in covariates) found[paste0(name, c("", "_low", "_high"))] <- ratios[name, c(1, 3, 4)]
d$standardised <- d$score / sqrt(mean((d$score - mean(d$score))^2))
found["log_hazard_ratio"] <- coef(coxph(Surv(time, event) ~ standardised + I(predicted - score), d))[1]
write.csv(data.frame(name = names(found), value = found), stdout(), row.names = FALSE)
