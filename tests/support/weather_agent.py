"""An agent that looks up the weather of the given cities in one step."""

from langchain.agents import create_agent

from graphs import CallsThenReports


def weather_agent(ran, *cities):
    def weather(city: str):
        """Look up the weather."""
        ran.append(city)
        return f"mild in {city}"

    return create_agent(CallsThenReports(calls=[("weather", {"city": city}) for city in cities]), [weather])
