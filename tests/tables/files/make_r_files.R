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

# A saved workspace, with the kinds of column that need care.
odd <- data.frame(falling = 3:1, text = as.character(c(1L, NA, 3L)), stage = addNA(factor(c("b", NA, "a"))))
odd$local <- as.POSIXct(c("2020-01-02", "2020-07-01", NA), tz = "Asia/Shanghai")
odd$day <- structure(c(18262L, 18262L, NA), class = c("IDate", "Date"))
odd$outcome <- survival::Surv(c(1.5, 2, 3), c(1, 0, 1))
odd$notes <- list(1, "a", 1:2)
odd$died <- structure(
  c(0, 9, 1), labels = c(alive = 0, dead = 1, refused = 9), na_values = 9, label = "Vital status",
  class = c("haven_labelled_spss", "haven_labelled", "vctrs_vctr", "double")
)
odd$income <- structure(c(10, -2, 30), na_range = c(-9, -1), class = c("haven_labelled_spss", "haven_labelled"))
odd$latin <- iconv(c("Köln", "a", NA), "UTF-8", "latin1")
# As data.table reads long ids: the bits of a 64-bit integer in a double.
bits <- as.raw(c(1, 0, 0, 0, 0, 0, 32, 0, 7, rep(0, 7), rep(0, 7), 128))
odd$long_id <- structure(readBin(bits, "double", 3, endian = "little"), class = "integer64")
helper <- function(x) x + 1
model <- lm(left ~ 1, visits)
save(odd, helper, model, file = "workspace.RData")
saveRDS(data.frame(x = 1:2, x = 3:4, check.names = FALSE), "repeated.rds", ascii = TRUE)
