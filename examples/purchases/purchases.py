"""Write purchases.csv as a European spreadsheet would. From week 10, card 00042 shops like a traveller."""

import csv
import random
from datetime import date, timedelta
from pathlib import Path

HABITS = [
    {"grocery": 45, "pharmacy": 18, "toys": 30},
    {"airline": 380, "hotel": 240, "taxi": 35},
    {"fuel": 70, "hardware": 120, "timber": 200},
]

random.seed(0)
with Path("purchases.csv").open("w", encoding="utf-8-sig", newline="") as file:
    sheet = csv.writer(file, delimiter=";")
    sheet.writerow(["Date", "Card", "Category", "Amount"])
    for step in range(12_600):
        day, card = step // 150, random.randrange(120)
        category, usual = random.choice(list(HABITS[1 if card == 42 and day >= 63 else card % 3].items()))
        amount = 48_000 if step == 7000 else usual * random.lognormvariate(0, 0.3)
        when = date(2026, 1, 5) + timedelta(day)
        sheet.writerow([f"{when:%d.%m.%Y}", f"{card:05d}", category, f"{amount:.2f}".replace(".", ",")])
