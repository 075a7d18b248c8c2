"""The dashboard and the report: one client (client/), which asks a server or reads what the report embeds."""
