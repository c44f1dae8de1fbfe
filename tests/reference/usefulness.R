# Rows for usefulness.py: calibration by rms and glm, and net benefit with a competing event.
suppressMessages({ library(rms); library(riskRegression); library(prodlim); library(survival) })
people <- read.csv("usefulness_people.csv")
people$odds <- qlogis(people$risk)
say <- function(design, name, value, threshold = "") {
  cat(design, name, threshold, format(value, digits = 12), sep = ","); cat("\n")
}

say("classes", "slope", val.prob(people$risk, people$case, pl = FALSE)[["Slope"]])
say("classes", "intercept", coef(glm(case ~ offset(odds), binomial, people))[[1]])

followed <- ipcw(Surv(time, status != 0) ~ 1, people[order(people$time), ], "marginal", times = 4,
                 subject.times = sort(people$time), keep = "times")
known <- people[order(people$time), ]
known$case <- known$time <= 4 & known$status == 1
known$weight <- with(known, ifelse(time > 4, 1 / followed$IPCW.times[1],
                                   (status != 0) / followed$IPCW.subject.times))
say("competing", "slope", coef(glm(case ~ odds, quasibinomial, known, weight))[[2]])
say("competing", "intercept", coef(glm(case ~ offset(odds), quasibinomial, known, weight))[[1]])

for (threshold in seq(5, 65, 5) / 100) {
  above <- people[people$risk >= threshold, ]
  risk <- predict(prodlim(Hist(time, status) ~ 1, above), times = 4, cause = 1)
  benefit <- nrow(above) / nrow(people) * (risk - (1 - risk) * threshold / (1 - threshold))
  say("competing", "net_benefit", benefit, threshold)
}
