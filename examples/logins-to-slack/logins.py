"""Print ten days of made-up logins. From the eighth, s014 of the sales team acts like an operator."""

import json
import random
from datetime import UTC, datetime, timedelta

APPS = {"s": ["crm", "quotes", "mail"], "o": ["vpn", "bastion", "cloud"], "f": ["ledger", "bank", "mail"]}
USERS = [f"{team}{number:03d}" for team in APPS for number in range(30)]

random.seed(0)
for step in range(9000):
    day, user = step / 900, random.choice(USERS)
    login = {
        "ts": (datetime(2026, 5, 4, tzinfo=UTC) + timedelta(day)).isoformat(),
        "user": {"name": user},
        "app": random.choice(APPS["o" if user == "s014" and day >= 7 else user[0]]),
        "source": {"country": random.choice(["DE", "DE", "FR"])},
        "failed_attempts": 250 if step == 5000 else random.choice([0, 0, 0, 1, 2]),
    }
    print(json.dumps(login))
