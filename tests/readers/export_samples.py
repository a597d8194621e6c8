"""Made-up exports in known layouts. Each has a report at 14:00 UTC on 13 March 2024."""
# ruff: noqa: E501

from typing import NamedTuple


class Export(NamedTuple):
    text: str
    station: str
    values: dict  # all that the report holds, in our units
    options: dict = {}  # noqa: RUF012
    separator: str = ","
    name: str = "export.csv"


def aligned(*rows):
    widths = [max(map(len, cells)) for cells in zip(*rows, strict=True)]
    return "".join(" ".join(map(str.rjust, row, widths)) + "\n" for row in rows)


WIND = {"wind_speed": 10, "wind_direction": 270}
AIR = {"air_temperature": 10, "relative_humidity": 50}
ECCC = '"Temp (°C)","Temp Flag","Rel Hum (%)","Wind Dir (10s deg)","Wind Spd (km/h)","Stn Press (kPa)"'
LCD = "STATION,DATE,REPORT_TYPE,HourlyDryBulbTemperature,HourlyStationPressure,HourlyWindSpeed,HourlyPrecipitation\n"
WEEWX = "dateTime,usUnits,inTemp,outTemp,barometer,pressure,windSpeed,rain\n"

EXPORTS = {
    "TOA5": Export(
        '"TOA5","Mast","CR1000X"\n'
        '"TIMESTAMP","RECORD","PTemp_C","AirTF_Avg","RH","WS_mph_S_WVT","WindDir_D1_WVT","WindDir_SD1_WVT","Latitude"\n'
        '"TS","RN","Deg C","Deg F","%","miles/hour","Deg","Deg",""\n'
        '"","","Smp","Avg","Smp","WVc","WVc","WVc","Smp"\n'
        '"2024-03-13 15:00:00",7,21.5,50,50,22.37,270,12,"NH7000.000"\n'
        '"2024-03-13 16:00:00",8,21.5,"NAN",50,22.37,270,12,"NH7000.000"\n',
        "export",
        AIR | WIND,
        {"time_zone": "UTC+01:00"},
    ),
    "Davis": Export(
        aligned(
            ["", "", "Temp", "Hi", "Out", "Wind", "Wind", "Hi", "", "In", "In Air"],
            ["Date", "Time", "Out", "Temp", "Hum", "Speed", "Dir", "Speed", "Bar", "Temp", "Density"],
            ["3/13/24", "10:00a", "50.0", "55.0", "50", "22.37", "W", "44.74", "29.921", "70.1", ".0741"],
            ["3/13/24", "1:00p", "---", "---", "---", "0.0", "---", "0.0", "29.921", "70.1", ".0741"],
        ),
        "export",
        AIR | WIND | {"wind_gust": 20, "sea_level_pressure": 1013.24},
        {
            "time_zone": "America/New_York",
            "units": {"wind_speed": "mph", "air_temperature": "degF", "sea_level_pressure": "inHg"},
        },
        " ",
    ),
    "Davis with tabs": Export(
        "\t\tTemp\tHi\tOut\tWind\tWind\t\tIn \nDate\tTime\tOut\tTemp\tHum\tSpeed\tDir\tBar  \tTemp\n"
        "13/03/24\t15:00\t10.0\t11.0\t50\t36.0\tW\t1013.2\t21.0\n",
        "export",
        AIR | WIND | {"sea_level_pressure": 1013.2},
        {"time_zone": "Europe/Oslo", "units": {"wind_speed": "km/h"}},
        "\t",
    ),
    "Davis, older and in Spanish": Export(
        aligned(
            ["", "", "Temp", "Out", "", "Wind", "", "Hi", "", "Solar", "Leaf", "In"],
            ["Fecha", "Hora", "Out", "Hum", "Dew", "Speed", "Dir", "Dir", "Bar", "Rad.", "Wet 1", "Dew"],
            ["13/03/24", "15:00", "10.0", "50", "0.1", "36.0", "O", "N", "1013.2", "310", "0", "5.5"],
            ["13/03/24", "16:00", "11.0", "50", "1.0", "18.0", "ESE", "N", "1013.2", "290", "0", "5.5"],
        ),
        "export",
        AIR | WIND | {"dew_point": 0.1, "sea_level_pressure": 1013.2, "solar_irradiance": 310},
        {"time_zone": "Europe/Madrid", "units": {"wind_speed": "km/h"}},
        " ",
    ),
    "WeatherLink.com": Export(
        "Garden\n,Console,Console,ISS,ISS,ISS,ISS\n"
        "Date & Time,Inside Temp - °C,Barometer - mb,Temp - °C,Hum - %,Avg Wind Speed - km/h,Prevailing Wind Direction\n"
        "3/13/2024 3:00 PM,21,1013.2,10,50,36,W\n",
        "export",
        AIR | WIND | {"sea_level_pressure": 1013.2},
        {"time_zone": "Europe/Oslo"},
    ),
    "TOA5 without record numbers": Export(
        "TOA5,Mast,CR300\nTIMESTAMP,t_hmp_Avg,rh_hmp_Avg,panel_temp_Avg\nTS,F,percent,C\n,Avg,Avg,Avg\n"
        "2024-03-13 15:00:00,50,50,21\n",
        "export",
        AIR,
        {"time_zone": "UTC+01:00"},
    ),
    "NRG Symphonie": Export(
        "SDR\t7.03\nSite #\t0042\nTime offset (hrs)\t-5\n\nChannel #\t1\nUnits\tmph\n\nChannel #\t10\nUnits\tF\n\n"
        "Date & Time Stamp\tCH1Avg\tCH1SD\tCH10Avg\n3/13/2024 09:00:00\t22.37\t1\t32\n",
        "0042",
        {"air_temperature": 0, "wind_speed": 10},
        {"columns": {"wind_speed": "CH1Avg", "air_temperature": "CH10Avg"}},
        "\t",
    ),
    "NRG with dead channels": Export(
        "Time Zone:\tUTC+1:00\n\nTimestamp\tCh1_Anem_10.00m__Avg_m/s\tCh13_Analog_2.00m_N_Avg_C\n"
        "2024-03-13 15:00:00\t10.0\t-1000.0\n2024-03-13 15:10:00\t-1000.0\t9.5\n",
        "export",
        {"wind_speed": 10},
        separator="\t",
    ),
    "a console with channels": Export(
        "No.,Time,In Temp.(°C),Wind(km/h),ABS Pressure(hpa),REL Pressure(hpa)\n1,2024/3/13 15:00,21,36,964.2,1013.2\n",
        "export",
        {"wind_speed": 10, "station_pressure": 964.2, "sea_level_pressure": 1013.2},
        {"time_zone": "Europe/Oslo"},
    ),
    "Weather Underground": Export(
        "Date,Time,Temperature,Humidity,Wind,Speed,Gust,Pressure,Precip. Rate.\n"
        "2024/03/13,10:00 AM,50 °F,50 %,West,22.37 mph,44.74 mph,29.921 in,0 in\n",
        "export",
        AIR | WIND | {"wind_gust": 20, "sea_level_pressure": 1013.24},
        {"time_zone": "America/New_York"},
    ),
    "FLUXNET": Export(
        "TIMESTAMP_START,TIMESTAMP_END,TA_F,RH,PA_F,WS_F,WD,P_F\n202403130830,202403130900,10,50,96.42,10,270,0.2\n",
        "export",
        AIR | WIND | {"station_pressure": 964.2, "precipitation": 0.2},
        {"time_zone": "America/New_York"},
    ),
    "NASA POWER": Export(
        "-BEGIN HEADER-\nDates (month/day/year): 03/13/2024 through 03/13/2024 in UTC\n"
        "WS10M     MERRA-2 Wind Speed at 10 Meters (m/s)\n-END HEADER-\n"
        "YEAR,MO,DY,HR,T2M,RH2M,PS,WS10M,WD10M\n2024,3,13,14,10,50,96.42,10,270\n",
        "export",
        AIR | WIND | {"station_pressure": 964.2},
    ),
    "NSRDB's table alone": Export(
        "Year,Month,Day,Hour,Minute,Temperature,GHI,DNI,Surface Albedo,Pressure,Wind Speed\n"
        "2024,3,13,7,0,10,55,0,0.2,1001,10\n",
        "export",
        {"air_temperature": 10, "solar_irradiance": 55, "station_pressure": 1001, "wind_speed": 10},
        {"time_zone": "America/Denver"},
    ),
    "TMY3's table alone": Export(
        "Date (MM/DD/YYYY),Time (HH:MM),ETR (W/m^2),Dry-bulb (C),RHum (%)\n03/13/2024,07:00,0,10,50\n",
        "export",
        AIR,
        {"time_zone": "America/Denver"},
    ),
    "saved from pvlib": Export(
        ",temp_air,relative_humidity,temp_dew,ghi,pressure\n2024-03-13 07:00:00-07:00,10,50,0.1,55,100100\n",
        "export",
        AIR | {"dew_point": 0.1, "solar_irradiance": 55, "station_pressure": 1001},
    ),
    "a known layout with an index and a station": Export(
        ",Date/Time,Temp (C),Stn Press (kPa),station\n2024-03-13 09:00:00-05:00,2024-03-13 09:00,10,96.42,YUL\n",
        "YUL",
        {"air_temperature": 10, "station_pressure": 964.2},
    ),
    "LCD, version 2 without its ids": Export(
        "DATE,HourlyDryBulbTemperature,HourlyWindSpeed\n2024-03-13T09:00:00,10.6,2.6\n",
        "export",
        {"air_temperature": 10.6, "wind_speed": 2.6},
        {"time_zone": "America/New_York"},
    ),
    "DWD POI": Export(
        "surface observations;Parameter description;dry_bulb_temperature_at_2_meter_above_ground;"
        "mean_wind_speed_during last_10_min_at_10_meters_above_ground;pressure_reduced_to_mean_sea_level\n"
        "P830_;Unit;Grad C;km/h;hPa\nDatum;Uhrzeit (UTC);Temperatur (2m);Windgeschwindigkeit;Druck (auf Meereshoehe)\n"
        "13.03.24;15:00;---;---;---\n13.03.24;14:00;10,0;36;1013,2\n",
        "P830",
        {"air_temperature": 10, "wind_speed": 10, "sea_level_pressure": 1013.2},
        separator=";",
    ),
    "Environment Canada, older": Export(
        '"Station Name","LAKE"\n"Latitude","45.52"\n"Longitude","-75.56"\n"Climate Identifier","703A682"\n'
        '"All times are specified in Local Standard Time (LST)."\n\n"Legend"\n"M","Missing"\n\n'
        f'"Date/Time","Year","Month","Day","Time",{ECCC}\n'
        '"2024-03-13 09:00","2024","03","13","09:00","10.0","","50","27","36","96.42"\n'
        '"2024-03-13 10:00","2024","03","13","10:00"\n',
        "703A682",
        AIR | WIND | {"station_pressure": 964.2},
        {"time_zone": "America/Toronto"},  # where the clocks had gone forward
    ),
    "Environment Canada, French": Export(
        '"ID climatologique","Date/Heure (UTC)","Temp (°C)","Temp Indicateur","Dir. du vent (10s deg)",'
        '"Vit. du vent (km/h)","Pression à la station (kPa)"\n"7025251","2024-03-13 14:00","10,0","","27","36","96,42"\n',
        "7025251",
        WIND | {"air_temperature": 10, "station_pressure": 964.2},
    ),
    "Environment Canada's API": Export(
        "x,y,CLIMATE_IDENTIFIER,LOCAL_DATE,UTC_DATE,TEMP,WIND_DIRECTION,WIND_SPEED,STATION_PRESSURE\n"
        "-75.5,45.5,7025251,2024-03-13 09:00:00,2024-03-13T14:00:00,10,27,36,96.42\n",
        "7025251",
        WIND | {"air_temperature": 10, "station_pressure": 964.2},
    ),
    "Ecowitt": Export(
        "Time,Indoor Temperature(℃),Outdoor Temperature(℃),Outdoor Humidity(%),Wind(km/h),Gust(km/h),"
        "Wind Direction(deg),ABS Pressure(hPa),REL Pressure(hPa),Daily Rain(mm)\n"
        "2024/3/13 15:00,21,10,50,36,72,270,964.2,1013.2,7\n",
        "export",
        AIR | WIND | {"wind_gust": 20, "station_pressure": 964.2, "sea_level_pressure": 1013.2},
        {"time_zone": "Europe/Oslo"},
    ),
    "ecowitt.net": Export(
        ",Outdoor,,,Indoor,,Wind,,Pressure,\n"
        "Time,Temperature(℃),Feels Like(℃),Humidity(%),Temperature(℃),Humidity(%),Wind Speed(km/h),"
        "Wind Direction(º),Relative(hPa),Absolute(hPa)\n2024-03-13 15:00,10,8,50,21,40,36,270,1013.2,964.2\n",
        "export",
        AIR | WIND | {"station_pressure": 964.2, "sea_level_pressure": 1013.2},
        {"time_zone": "Europe/Oslo"},
    ),
    "Ambient": Export(
        "Date,Simple Date,Outdoor Temperature (°F),Wind Speed (mph),Max Daily Gust (mph),Wind Direction (°),"
        "Relative Pressure (inHg),Humidity (%),Indoor Temperature (°F),Avg Wind Speed (10 mins) (mph)\n"
        "2024-03-13T10:00:00-04:00,2024-03-13 10:00:00,50,22.37,60,270,29.921,50,70,19\n",
        "export",
        AIR | WIND | {"sea_level_pressure": 1013.24},
    ),
    "Ambient API": Export(
        "dateutc,tempinf,tempf,dewPoint,humidity,windspeedmph,winddir,baromabsin\n"
        "1710338400000,70,50,32,50,22.37,270,29.921\n",
        "export",
        AIR | WIND | {"dew_point": 0, "station_pressure": 1013.24},
    ),
    "Meteostat": Export(
        "year,month,day,hour,temp,temp_source,rhum,rhum_source,wspd,wspd_source,pres,pres_source\n"
        "2024,3,13,14,10.0,metar,50,dwd_mosmix,36.0,metar,1013.2,metar\n",
        "export",
        {"air_temperature": 10, "wind_speed": 10, "sea_level_pressure": 1013.2},
    ),
    "Meteostat, imperial": Export(
        "time,temp,dwpt,rhum,wspd,pres,coco\n"
        + "".join(f"2024-03-13 {hour}:00,41,23,48,22.37,1013.2,3\n" for hour in (13, 14, 15)),
        "export",
        {
            "air_temperature": 5,
            "dew_point": -5,
            "relative_humidity": 48,
            "wind_speed": 10,
            "sea_level_pressure": 1013.2,
        },
    ),
    "Meteostat, bulk": Export(
        "2024-03-13,14,10.0,0.1,50,,,270,36.0,,1013.2,,3\n",
        "10637",
        AIR | WIND | {"dew_point": 0.1, "sea_level_pressure": 1013.2},
        name="10637.csv",
    ),
    "MIDAS": Export(
        "Conventions,G,BADC-CSV,1\nlocation,G,53.0,-1.5\nlong_name,wind_speed,speed,knots\n"
        + "".join(
            f"long_name,other_{number},something else,1\ntype,other_{number},int\n" for number in range(140)
        )
        + "data\nob_time,id,src_id,wind_speed_unit_id,wind_direction,wind_speed,air_temperature,stn_pres\n"
        "2024-03-13 13:00:00,3999,838,4,270,19.4,9.0,NA\n2024-03-13 14:00:00,3999,838,1,270,10,10.0,964.2\nend data\n",
        "838",
        WIND | {"air_temperature": 10, "station_pressure": 964.2},
    ),
    "NDBC, historical": Export(
        "YY MM DD hh WD   WSPD GST  WVHT  BAR    ATMP  WTMP  TIDE\n"
        "24 03 13 13 999 99.0 99.0 99.00 9999.0   9.0 999.0\n24 03 13 14  99 10.0 99.0 99.00 1013.2 999.0   8.0 99.00\n",
        "41001",
        {"wind_speed": 10, "wind_direction": 99, "sea_level_pressure": 1013.2},
        separator=" ",
        name="41001h2024.txt",
    ),
    "NDBC, drifting": Export(
        "#YY  MM DD hhmm     LAT      LON WDIR WSPD GST   PRES ATMP\n#yr  mo dy hrmn     deg      deg degT m/s  m/s    hPa degC\n"
        "2024 03 13 1400   30.10   -60.20  270 10.0  MM 1013.2 10.0\n",
        "export",
        WIND | {"air_temperature": 10, "sea_level_pressure": 1013.2},
        separator=" ",
    ),
    "NDBC, continuous winds": Export(
        "#YY  MM DD hh mm WDIR WSPD GDR GST GTIME\n#yr  mo dy hr mn degT m/s degT m/s hhmm\n"
        "2024 03 13 14 10 100  4.0 999 99.0 9999\n2024 03 13 14 00 270 10.0 260 20.0 1352\n",
        "export",
        WIND | {"wind_gust": 20},
        separator=" ",
    ),
    "LCD": Export(
        LCD
        + "72530094846,2024-03-13T08:00:00,FM-15,41,29.921,22.37,T\n72530094846,2024-03-13T09:00:00,FM-15,44s,29.9,*,0.01s\n",
        "72530094846",
        {"air_temperature": 5, "station_pressure": 1013.24, "wind_speed": 10, "precipitation": 0},
        {"time_zone": "America/Chicago"},
    ),
    "LCD, version 2": Export(
        LCD + "USW00094846,2024-03-13T08:00:00,FM-15,10.0,,10.0,0.3\n",
        "USW00094846",
        {"air_temperature": 10, "wind_speed": 10, "precipitation": 0.3},
        {"time_zone": "UTC-06:00"},
    ),
    "LCD, version 2 in US units": Export(
        LCD + "USW00094846,2024-03-13T08:00:00,FM-15,41,29.921,22.37,0.10\n",
        "USW00094846",
        {"air_temperature": 5, "station_pressure": 1013.24, "wind_speed": 10, "precipitation": 2.54},
        {"time_zone": "UTC-06:00"},
    ),
    "MIDC": Export(
        "DATE (MM/DD/YYYY),MST,Tower Dry Bulb Temp [deg C],Data lab Dry Bulb Temp [deg C],Tower RH [%],"
        "Avg Wind Speed @ 33ft [m/s],Avg Wind Direction @ 33ft [deg from N]\n3/13/2024,07:00,10,21,50,10,270\n",
        "export",
        AIR | WIND,
    ),
    "MIDC, raw": Export(
        ",Year,DOY,CST,Air Temperature [deg C],CR1000 Temp [deg C]\n0,2024,73,5,-7999,14.2,-7999\n0,2024,73,800,10,14.2,-7999\n",
        "export",
        {"air_temperature": 10},
    ),
    "NRG": Export(
        "NRG Export Service\nSite Number:\t004310\nLatitude:\t44.5\nLongitude:\t-73.2\nTime Zone:\tUTC-5:00\n\n"
        "Channel:\t2\nHeight:\t85.00\nUnits:\tm/s\n\nData\n"
        "Timestamp\tCh2_Anem_85.00m_S_Avg_m/s\tCh2_Anem_85.00m_S_SD_m/s\tCh13_Analog_2.00m_N_Avg_C\t"
        "Ch14_Analog_0.00m_N_Avg_kPa\tCh15_Vane_80.00m_SSE_Avg_Deg\tCh15_Vane_80.00m_SSE_GustDir_Deg\tCh16_Analog_2.00m_N_Avg_%RH\n"
        "2024-03-13 09:00:00\t10.000\t1.200\t10.000\t96.420\t270.000\t250.000\t50.000\n",
        "004310",
        AIR | WIND | {"station_pressure": 964.2},
        separator="\t",
    ),
    "SMHI": Export(
        "Stationsnamn;Klimatnummer;Mäthöjd (meter över marken)\nBy A;71420;10.0\n\n"
        "Datum;Tid (UTC);Vindriktning;Kvalitet;Vindhastighet;Kvalitet;;Tidsutsnitt:\n"
        "2024-03-13;13:00:00;0;G;0.0;G;;Kvalitetskoderna:\n2024-03-13;14:00:00;270;G;10.0;Y\n",
        "71420",
        WIND,
        separator=";",
    ),
    "Synoptic": Export(
        "# STATION: BNDC1\n# LATITUDE: 37.13\n# LONGITUDE: -122.17\n# ELEVATION [ft]: 1000\n"
        "Station_ID,Date_Time,air_temp_set_1,wind_speed_set_1,wind_direction_set_1,dew_point_temperature_set_1d,pressure_set_1d\n"
        ",,Fahrenheit,Miles/hour,Degrees,Fahrenheit,Pascals\nBNDC1,03/13/2024 14:00 UTC,50.0,22.37,270.0,32.0,96420.0\n",
        "BNDC1",
        WIND | {"air_temperature": 10, "dew_point": 0, "station_pressure": 964.2},
    ),
    "USCRN": Export(
        "53131 20240313 1400 20240313 0700  2.623 -111.17   32.24    10.0     9.0    11.0     8.0     0.2 "
        + "   0 0" * 3
        + " C"
        + "   5.0 0" * 3
        + "    50 0"
        + " -99.000" * 5
        + " -9999.0" * 5
        + "\n",
        "53131",
        AIR | {"precipitation": 0.2, "solar_irradiance": 0},
        separator=" ",
    ),
    "USCRN, five-minute": Export(
        "53131 20240313 1400 20240313 0700  3 -111.17  32.24   10.0 -9999.0   0 0   4.4 C 0   90 3 -99.000 -9999.0   24 0  10.00 0\n",
        "53131",
        {"air_temperature": 10, "wind_speed": 10, "solar_irradiance": 0},
        separator=" ",
    ),
    "WeeWX, after a change of units": Export(
        WEEWX
        + "1710334800,1,70,48,29.9,28.4,20,0\n1710338400,16,21,10,1013.2,964.2,36,0.1\n1710342000,17,21,9,1013,964,9,0\n",
        "export",
        {
            "air_temperature": 10,
            "sea_level_pressure": 1013.2,
            "station_pressure": 964.2,
            "wind_speed": 10,
            "precipitation": 1,
        },
    ),
}
