# Writes the R files beside this script. The data are invented.
trial <- data.frame(
  id = c("007", "008", "009", "010"), time = c(1.5, 2, NA, 4.25), status = c(1L, NA, 0L, 1L),
  arm = factor(c("placebo", "药物", NA, "high"), levels = c("placebo", "药物", "high")),
  smoker = c(TRUE, NA, FALSE, TRUE), site = c("北京", NA, "Köln", "Köln"),
  start = as.Date(c("2020-01-15", "2020-02-01", NA, "2020-03-01")),
  end = as.POSIXct(c("2020-01-25 12:00", "2021-02-01 00:00", "2020-05-05 00:00", NA), tz = "UTC")
)
trial$sex <- structure(c(1, 2, 2, NA), labels = c(male = 1, female = 2), class = c("haven_labelled", "vctrs_vctr", "double"))
class(trial) <- c("tbl_df", "tbl", "data.frame")
visits <- data.frame(left = c(0, 1), right = c(1, Inf), row.names = c("a", "b"))
note <- "not a table"
saveRDS(trial, "trial.rds")
save(trial, visits, note, file = "two.RData", compress = "xz")
