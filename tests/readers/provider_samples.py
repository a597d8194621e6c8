"""Invented downloads in the layouts of providers, each with values that it must give at one time."""

import json
from typing import NamedTuple

NAN = float("nan")


class Download(NamedTuple):
    name: str
    text: str
    time: str  # UTC
    values: dict
    place: tuple = ()  # latitude, longitude and elevation


def lines(*rows):
    return "".join(f"{row}\n" for row in rows)


def epw(location, comment="", minutes=(60,)):
    rows = [
        f"2004,2,28,{hour},{minute},?9?9,{hour + minute / 100:.2f},99.9,61,83450,0,0,280,"
        f"{9999 if hour == 24 else 120},0,0,0,0,0,0,160,"
        "3.2,5,5,20.0,77777,9,999999999,60,0.05,0,88,0.2,0.4,1.0"
        for hour in (22, 23, 24)
        for minute in minutes
    ]
    return lines(
        f"LOCATION,{location}",
        "DESIGN CONDITIONS,0",
        "TYPICAL/EXTREME PERIODS,0",
        "GROUND TEMPERATURES,0",
        "HOLIDAYS/DAYLIGHT SAVINGS,No,0,0,0",
        "COMMENTS 1,Invented",
        f"COMMENTS 2,{comment}",
        f"DATA PERIODS,1,{len(minutes)},Data,Sunday, 1/ 1,12/31",
        *rows,
    )


def surfrad_row(minute, temperature, humidity):
    radiation = "   0.0 0" * 15
    weather = f"{temperature} {humidity}     3.6 0 -9999.9 1   892.7 0"
    return f" 2025 172  6 21 12 {minute} 12.667  88.13{radiation} {weather}"


def mosmix(**elements):
    steps = "".join(f"<d:TimeStep>2023-06-20T{hour}:00:00.000Z</d:TimeStep>" for hour in (10, 11, 12))
    series = "".join(
        f'<d:Forecast d:elementName="{name}"><d:value> {values}</d:value></d:Forecast>\n'
        for name, values in elements.items()
    )
    return lines(
        '<?xml version="1.0" encoding="ISO-8859-1"?>',
        '<kml xmlns="http://www.opengis.net/kml/2.2" '
        'xmlns:d="https://opendata.dwd.de/weather/lib/pointforecast_dwd_extension_V1_0.xsd"><Document>',
        "<ExtendedData><d:ProductDefinition><d:IssueTime>2023-06-20T09:00:00.000Z</d:IssueTime>",
        f"<d:ForecastTimeSteps>{steps}</d:ForecastTimeSteps></d:ProductDefinition></ExtendedData>",
        f"<Placemark><name>01234</name><description>HILL</description><ExtendedData>{series}</ExtendedData>",
        "<Point><coordinates>10.5,50.25,300.0</coordinates></Point></Placemark>",
        "<Placemark><name>X001</name><Point><coordinates>11.0,51.0,5.0</coordinates></Point></Placemark>",
        "</Document></kml>",
    )


def locationforecast():
    steps = [
        {
            "time": f"2024-05-01T{hour}:00:00Z",
            "data": {
                "instant": {
                    "details": {
                        "air_temperature": hour / 2,
                        "air_temperature_percentile_90": 30,
                        "air_pressure_at_sea_level": 1012.5,
                        "wind_from_direction": 250.0,
                        "wind_speed": 4.5,
                    }
                },
                "next_1_hours": {"details": {"precipitation_amount": hour / 10}},
                "next_6_hours": {"details": {"precipitation_amount": 9}},
            },
        }
        for hour in (10, 11, 12, 13)
    ]
    meta = {"updated_at": "2024-05-01T10:25:43Z", "units": {"air_temperature": "celsius"}}
    place = {"type": "Point", "coordinates": [10.75, 59.9, 23]}
    return json.dumps({"geometry": place, "properties": {"meta": meta, "timeseries": steps}})


def frost():
    def value(element, number, unit, height=None, quality=0):
        level = {"level": {"unit": "m", "value": height}} if height else {}
        return {"elementId": element, "value": number, "unit": unit, "qualityCode": quality, **level}

    values = [
        value("air_temperature", 9.9, "degC", 10),
        value("air_temperature", -1.5, "degC", 2),
        value("wind_speed", 1.1, "m/s", 2),
        value("wind_speed", 4.4, "m/s", 10),
        value("wind_from_direction", -3, "degrees", 10),
        value("relative_humidity", 3, "percent", 2, quality=7),
        value("surface_air_pressure", 990.5, "hPa"),
        value("sum(precipitation_amount PT12H)", 8, "mm"),
        value("sum(precipitation_amount PT1H)", 0.3, "mm"),
    ]
    reports = [
        {"sourceId": sensor, "referenceTime": "2022-04-01T06:00:00.000Z", "observations": observed}
        for sensor, observed in {
            "SN99999:1": [value("air_temperature", 5, "degC", 2)],
            "SN99999:0": values,
        }.items()
    ]
    return json.dumps({"@type": "ObservationResponse", "data": reports})


def synoptic(observations, **more):
    station = {"STID": "XYZ01", "LATITUDE": "40.5", "LONGITUDE": "-111.75", "ELEVATION": "5000"}
    units = {"air_temp": "Fahrenheit", "wind_speed": "knots", "pressure": "Pascals", "relative_humidity": "%"}
    return json.dumps({"STATION": [station | {"OBSERVATIONS": observations, **more}], "UNITS": units})


def open_meteo(header, *rows, offset=0):
    return lines(
        "latitude,longitude,elevation,utc_offset_seconds,timezone,timezone_abbreviation",
        f"52.5,5.25,4.0,{offset},Zone,ZZZ",
        "",
        f"time,{header}",
        *rows,
    )


SHEETS = {
    "tmy3": Download(
        "typical.csv",
        lines(
            '999001,"FIELD, EAST",CO,-7.0,39.500,-104.500,1650',
            "Date (MM/DD/YYYY),Time (HH:MM),GHI (W/m^2),Dry-bulb (C),RHum (%),Pressure (mbar),Wspd (m/s)",
            "02/28/1996,23:00,0,1.5,44,834,2.8",
            "02/28/1996,24:00,0,0.5,-9900,835,3.2",
            "03/01/1990,01:00,0,7.5,40,836,3.6",
        ),
        "1996-02-29 07:00",
        {"station": "999001", "air_temperature": 0.5, "relative_humidity": NAN, "station_pressure": 835},
        (39.5, -104.5, 1650),
    ),
    "tmy3 without a station number": Download(
        "farm.csv",
        lines(
            '0,Some Town,NA,-5,44.5,-73.25,41,"Type: Timeseries, version 3",,',
            "Date (MM/DD/YYYY),Time (HH:MM),GHI (W/m^2),Dry-bulb (C),Wspd (m/s)",
            "01/01/2021,11:00,250,-3.5,1.5",
            "01/01/2021,12:00,300,-2.5,2.5",
        ),
        "2021-01-01 17:00",
        {"station": "farm", "air_temperature": -2.5, "solar_irradiance": 300},
        (44.5, -73.25, 41),
    ),
    "epw": Download(
        "town.epw",
        epw("Town,-,IND,ISHRAE,429990,28.58,77.20,5.5,216.0"),
        "2004-02-28 18:30",
        {"station": "429990", "air_temperature": 24.6, "dew_point": NAN, "station_pressure": 834.5}
        | {"solar_irradiance": NAN},
        (28.58, 77.2, 216),
    ),
    "epw by the half hour": Download(
        "town.epw",
        epw("Town,-,GBR,Custom,999999,51.0,-1.0,0.0,20.0", minutes=(30, 60)),
        "2004-02-28 22:30",
        {"station": "town", "air_temperature": 23.3, "precipitation": 0.4, "solar_irradiance": 120},
    ),
    "epw from pvgis": Download(
        "site.epw",
        epw("unknown,-,unknown,ECMWF/ERA,unknown,30.0,-95.0,-6,18", "Irradiance Time Offset (h):-0.5"),
        "2004-02-28 23:00",
        {"station": "site", "air_temperature": 24.6},
    ),
    "nsrdb": Download(
        "cell.csv",
        lines(
            "Source,Location ID,Latitude,Longitude,Time Zone,Elevation,Local Time Zone,Pressure Units",
            "NSRDB,40118,28.5,77.25,5.5,216.5,5.5,mbar",
            "Year,Month,Day,Hour,Minute,Temperature,Pressure,Wind Speed",
            "2019,3,4,11,30,21.5,988,2.5",
            "2019,3,4,12,30,22.5,987,2.7",
        ),
        "2019-03-04 07:00",
        {"station": "40118", "air_temperature": 22.5, "station_pressure": 987, "wind_speed": 2.7},
        (28.5, 77.25, 216.5),
    ),
    "pvgis hourly": Download(
        "roof.csv",
        lines(
            "Latitude (decimal degrees):\t45.500",
            "Longitude (decimal degrees):\t8.250",
            "Elevation (m):\t250",
            "Radiation database:\tPVGIS-SARAH3",
            "",
            "Slope: 30 deg. ",
            "time,G(i),H_sun,T2m,WS10m,Int",
            "20160101:0010,0.0,0.0,3.44,1.43,0.0",
            "20160101:0110,0.0,0.0,2.94,1.47,0.0",
            "",
            "T2m: 2-m air temperature (degree Celsius)",
        ),
        "2016-01-01 01:10",
        {"station": "roof", "air_temperature": 2.94, "wind_speed": 1.47},
        (45.5, 8.25, 250),
    ),
    "pvgis typical year": Download(
        "roof.csv",
        lines(
            "Latitude (decimal degrees): -26.200",
            "Longitude (decimal degrees): 28.050",
            "Elevation (m): 1746.0",
            "month,year",
            "1,2005",
            "time(UTC),T2m,RH,G(h),WS10m,WD10m,SP",
            "20050101:0000,18.25,70.5,0.0,2.5,61.0,82100.0",
            "20050101:0100,17.75,72.5,0.0,2.25,65.0,82150.0",
        ),
        "2005-01-01 01:00",
        {
            "air_temperature": 17.75,
            "relative_humidity": 72.5,
            "station_pressure": 821.5,
            "wind_direction": 65,
        },
        (-26.2, 28.05, 1746),
    ),
    "open-meteo": Download(
        "farm.csv",
        open_meteo(
            "temperature_2m_icon_d2 (°C),wind_speed_10m_icon_d2 (km/h),wind_direction_10m_icon_d2 (%)",
            "2025-03-19T02:00,5.5,18.0,201",
            "2025-03-19T03:00,6.5,36.0,202",
            offset=3600,
        ),
        "2025-03-19 02:00",
        {"station": "farm", "air_temperature": 6.5, "wind_speed": 10, "wind_direction": 202},
        (52.5, 5.25, 4),
    ),
    "open-meteo ensemble": Download(
        "farm.csv",
        open_meteo(
            "temperature_2m (°C),temperature_2m_member01 (°C),wind_direction_10m (°),"
            "wind_direction_10m_member01 (°),is_day ()",
            "2025-03-19T02:00,5.5,7.5,350,30,0",
        ),
        "2025-03-19 02:00",
        {"air_temperature": 6.5, "wind_direction": 10},
    ),
    "open-meteo previous runs": Download(
        "farm.csv",
        open_meteo("temperature_2m (°C),temperature_2m_previous_day2 (°C)", "2025-03-19T02:00,6.5,8.5"),
        "2025-03-19 02:00",
        {"lead_hours": 48, "air_temperature": 8.5},
    ),
}
OTHERS = {
    "météo-france hourly": Download(
        "H_01.csv",
        lines(
            "NUM_POSTE;NOM_USUEL;LAT;LON;ALTI;AAAAMMJJHH;FF;QFF;DD;QDD;T;QT;U;QU;PSTAT;QPSTAT",
            "1999001;VILLE;46.25;5.5;250;2024010100;3.1;1;220;1;7.2;9;8;2;985.9;1",
        ),
        "2024-01-01 00:00",
        {
            "station": "01999001",
            "air_temperature": 7.2,
            "relative_humidity": NAN,
            "wind_speed": 3.1,
            "station_pressure": 985.9,
            "sea_level_pressure": NAN,
        },
        (46.25, 5.5, 250),
    ),
    "pvgis json": Download(
        "roof.json",
        json.dumps(
            {
                "inputs": {
                    "location": {"latitude": 45.5, "longitude": 8.25, "elevation": 250},
                    "meteo_data": {},
                },
                "outputs": {"tmy_hourly": [{"T2m": 2.5, "time(UTC)": "20160101:0100", "SP": 99000}]},
            }
        ),
        "2016-01-01 01:00",
        {"air_temperature": 2.5, "station_pressure": 990},
        (45.5, 8.25, 250),
    ),
    "surfrad": Download(
        "xyz25172.dat",
        lines(" Dry Flat", "   36.62  116.02 1007 m version 1", surfrad_row(40, "21.4 0", "14.7 2")),
        "2025-06-21 12:40",
        {"air_temperature": 21.4, "relative_humidity": NAN, "wind_direction": NAN, "station_pressure": 892.7},
        (36.62, -116.02, 1007),
    ),
    "metar from noaa": Download(
        "cycle.txt",
        lines(
            "2024/01/01 00:02",
            "KXYZ 312353Z 18009G20KT 10SM FEW020 M02/M05 A3008 RMK AO2 T10171050 10006 21022 SLP197 P0010",
        ),
        "2023-12-31 23:53",
        {
            "station": "KXYZ",
            "air_temperature": -1.7,
            "dew_point": -5,
            "wind_speed": 4.63,
            "wind_gust": 10.289,
            "altimeter_setting": 1018.63,
            "sea_level_pressure": 1019.7,
            "station_pressure": NAN,
            "precipitation": 2.54,
        },
    ),
    "metar from ogimet": Download(
        "list.txt",
        lines(
            "# METAR/SPECI from UXYZ",
            "202402030400 METAR COR UXYZ 030400Z VRB02MPS 9999 OVC010",
            "                       03/01 Q0998 TEMPO 27015G25MPS=",
            "202402030400 METAR UXYZ 030400Z VRB02MPS 9999 OVC010 30/01 Q0998=",
            "202402030400 TAF UXYZ 030400Z 0306/0406 27015MPS 9999=",
        ),
        "2024-02-03 04:00",
        {
            "air_temperature": 3,
            "wind_speed": 2,
            "wind_direction": NAN,
            "wind_gust": NAN,
            "altimeter_setting": 998,
        },
    ),
    "metar with the month in its name": Download(
        "metar_2024-02.txt",
        lines("XXYZ 290250Z 22010KT CAVOK 02/M01 Q1008"),
        "2024-02-29 02:50",
        {"air_temperature": 2, "wind_direction": 220},
    ),
    "metar in a table": Download(
        "asos.csv",
        lines("station,valid,metar", "XYZ,2024-02-29 20:53,KXYZ 010253Z 00000KT 10SM 02/M01 A3008"),
        "2024-03-01 02:53",
        {"air_temperature": 2, "wind_speed": 0, "wind_direction": NAN},
    ),
    "mosmix": Download(
        "MOSMIX_S.kml",
        mosmix(TTT="290 291 294.15", Td="280 281 294.15", PPPP="1 2 101520", FX1="9 9 -", RR1c="0 0 0.4"),
        "2023-06-20 12:00",
        {
            "station": "01234",
            "lead_hours": 3,
            "air_temperature": 21,
            "relative_humidity": 100,
            "sea_level_pressure": 1015.2,
            "station_pressure": NAN,
            "wind_gust": NAN,
            "precipitation": 0.4,
        },
        (50.25, 10.5, 300),
    ),
    "locationforecast": Download(
        "oslo.json",
        locationforecast(),
        "2024-05-01 13:00",
        {"station": "oslo", "lead_hours": 2, "air_temperature": 6.5, "wind_speed": 4.5, "precipitation": 1.2},
        (59.9, 10.75, 23),
    ),
    "frost": Download(
        "v0.jsonld",
        frost(),
        "2022-04-01 06:00",
        {
            "station": "SN99999",
            "air_temperature": -1.5,
            "wind_speed": 4.4,
            "wind_direction": NAN,
            "relative_humidity": NAN,
            "station_pressure": 990.5,
            "precipitation": 0.3,
        },
    ),
    "synoptic": Download(
        "timeseries.json",
        synoptic(
            {
                "date_time": ["2024-01-01T00:00:00-0700", "2024-01-01T01:00:00-0700"],
                "air_temp_set_2": [0, 0],
                "air_temp_set_1": [32, 50],
                "air_temp_high_6_hour_set_1": [99, 99],
                "wind_speed_set_1": [None, 10],
                "pressure_set_1d": [1, 2],
                "pressure_set_1": [84000, 84100],
                "relative_humidity_set_1": [50, 2],
            },
            QC={"relative_humidity_set_1": [None, [3]]},
        ),
        "2024-01-01 08:00",
        {"air_temperature": 10, "wind_speed": 5.144, "station_pressure": 841, "relative_humidity": NAN},
        (40.5, -111.75, 1524),
    ),
    "synoptic latest": Download(
        "latest.json",
        synoptic(
            {
                "air_temp_value_1": {"date_time": "2024-01-01T08:00:00Z", "value": 50},
                "wind_speed_value_1": {"date_time": "2023-06-01T08:00:00Z", "value": 10},
            }
        ),
        "2024-01-01 08:00",
        {"air_temperature": 10, "wind_speed": NAN},
    ),
}
DOWNLOADS = SHEETS | OTHERS
